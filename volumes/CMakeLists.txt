bulkhead_library(volumes LINK bulkhead_templates PkgConfig::libarchive)
