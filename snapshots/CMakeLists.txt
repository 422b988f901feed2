bulkhead_library(snapshots LINK bulkhead_store PkgConfig::libxxhash PkgConfig::libzstd)
