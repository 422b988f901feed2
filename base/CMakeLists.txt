pkg_check_modules(openssl REQUIRED QUIET IMPORTED_TARGET GLOBAL openssl>=3)
pkg_check_modules(zlib REQUIRED QUIET IMPORTED_TARGET GLOBAL zlib)
bulkhead_library(base LINK protobuf::libprotobuf PkgConfig::hiredis
                 PkgConfig::libsodium PkgConfig::libuv PkgConfig::openssl
                 PkgConfig::prometheus-cpp-core PkgConfig::zlib)
# These compile a header-only library, with settings of their own.
set_source_files_properties(text/format.cc json/parser.cc PROPERTIES
                            SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
# What reaches outside the process. Each stays an object of its own, so that the linker leaves it out
# of a program that defines the same functions, as tests/simulation does.
set_source_files_properties(async/alarm.cc async/offload.cc clients/nats.cc clients/redis.cc
                            io/disk.cc io/tcp.cc log.cc random_bytes.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# It also takes whole objects for the guest's agent, which has few libraries and no use for most of this.
get_target_property(sources bulkhead_base SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP host)
list(FILTER sources INCLUDE REGEX "^(async/|io/|text/|link/[flm]|json/writer|crypto|error)")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP everywhere)
set_target_properties(bulkhead_base PROPERTIES UNITY_BUILD_MODE GROUP)
