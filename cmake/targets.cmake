# How a folder becomes a target.

# bulkhead_sources(TARGET [EXCEPT path...]): every .cc file in this folder and below.
function(bulkhead_sources target)
  cmake_parse_arguments(arg "" "" "EXCEPT" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  foreach(path ${arg_EXCEPT})
    list(FILTER sources EXCLUDE REGEX "^${path}")
  endforeach()
  target_sources(${target} PRIVATE ${sources})
  target_precompile_headers(${target} REUSE_FROM bulkhead_schemas)
endfunction()

# bulkhead_library(NAME [LINK library...] [EXCEPT path...]): this folder, as bulkhead_NAME.
function(bulkhead_library name)
  cmake_parse_arguments(arg "" "" "LINK;EXCEPT" ${ARGN})
  add_library(bulkhead_${name} STATIC)
  bulkhead_sources(bulkhead_${name} EXCEPT ${arg_EXCEPT})
  # Only the libraries: their compiler flags would not match the shared precompiled header.
  foreach(library ${arg_LINK})
    target_link_libraries(bulkhead_${name} INTERFACE $<LINK_ONLY:${library}>)
  endforeach()
endfunction()

# bulkhead_embed(TARGET FUNCTION FILE): defines `std::string_view bulkhead::FUNCTION()` as the
# bytes of FILE, so that the `bulkhead` binary is all there is to install.
function(bulkhead_embed target function file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${function}.cc)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cc.in ${source} @ONLY)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file}
                              SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
