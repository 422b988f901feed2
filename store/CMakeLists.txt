bulkhead_library(store LINK bulkhead_model PkgConfig::libxxhash PkgConfig::libzstd)
