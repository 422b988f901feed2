file(GLOB protos CONFIGURE_DEPENDS *.proto)
foreach(proto ${protos})
  get_filename_component(name ${proto} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.pb.cc ${name}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}
            --dependency_out ${name}.d ${proto}
    DEPENDS ${proto}
    DEPFILE ${name}.d)
  list(APPEND generated ${name}.pb.cc)
endforeach()

add_library(bulkhead_schemas STATIC ${generated})
# Generated files cannot be joined, so they keep their precompiled header in the sanitized build.
set_target_properties(bulkhead_schemas PROPERTIES UNITY_BUILD OFF DISABLE_PRECOMPILE_HEADERS OFF)
target_link_libraries(bulkhead_schemas INTERFACE $<LINK_ONLY:protobuf::libprotobuf>)

# Every other target reuses this precompiled header.
target_precompile_headers(bulkhead_schemas PRIVATE
  <algorithm> <chrono> <coroutine> <deque> <filesystem> <functional> <map> <memory> <optional>
  <span> <string> <unordered_map> <vector> <fmt/core.h>
  <google/protobuf/generated_message_reflection.h> <google/protobuf/map_entry.h>
  <google/protobuf/map_field_inl.h> <google/protobuf/message.h>)

# What the api says of itself.
configure_file(mcp.json mcp.json @ONLY)
bulkhead_embed(bulkhead_schemas McpManifest ${CMAKE_CURRENT_BINARY_DIR}/mcp.json)
bulkhead_embed(bulkhead_schemas OpenApiDocument ${CMAKE_CURRENT_SOURCE_DIR}/openapi.json)
