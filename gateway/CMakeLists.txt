foreach(package libcares libnghttp2)
  pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
endforeach()
bulkhead_library(gateway LINK bulkhead_tracing bulkhead_store PkgConfig::libcares PkgConfig::libnghttp2)
