bulkhead_library(templates LINK bulkhead_base PkgConfig::libarchive)
bulkhead_embed(bulkhead_templates BaseImageScript ${CMAKE_CURRENT_SOURCE_DIR}/base_image.sh)

# The agent has to run in any root image, so it is never built with sanitizers.
if(BULKHEAD_SANITIZE)
  bulkhead_embed(bulkhead_templates GuestAgentBinary /dev/null)
else()
  bulkhead_embed(bulkhead_templates GuestAgentBinary ${PROJECT_BINARY_DIR}/guest/bulkhead-agent)
  add_dependencies(bulkhead_templates bulkhead-agent)
endif()
