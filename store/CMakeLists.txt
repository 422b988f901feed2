bulkhead_library(store LINK bulkhead_base PkgConfig::libxxhash PkgConfig::libzstd)
