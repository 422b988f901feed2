bulkhead_library(warmpool LINK bulkhead_snapshots)
bulkhead_embed(bulkhead_warmpool RegistryScript ${CMAKE_CURRENT_SOURCE_DIR}/registry.lua)
