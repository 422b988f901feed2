bulkhead_library(templates LINK bulkhead_snapshots PkgConfig::libarchive)
bulkhead_embed(bulkhead_templates BaseImageScript ${CMAKE_CURRENT_SOURCE_DIR}/base_image.sh)
bulkhead_embed(bulkhead_templates DataImageScript ${CMAKE_CURRENT_SOURCE_DIR}/data_image.sh)
bulkhead_embed(bulkhead_templates ImportImageScript ${CMAKE_CURRENT_SOURCE_DIR}/import_image.sh)

# The agent has to run in any root image, so it is never built with sanitizers.
if(BULKHEAD_SANITIZE)
  bulkhead_embed(bulkhead_templates GuestAgentBinary /dev/null)
else()
  bulkhead_embed(bulkhead_templates GuestAgentBinary ${PROJECT_BINARY_DIR}/guest/bulkhead-agent)
  add_dependencies(bulkhead_templates bulkhead-agent)
endif()
