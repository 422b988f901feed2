cmake_minimum_required(VERSION 3.25)
project(bulkhead VERSION 0.1.0 LANGUAGES CXX)

option(BULKHEAD_SANITIZE "Build with ASan and UBSan, one translation unit per folder" OFF)

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)

find_package(Boost 1.81 REQUIRED CONFIG)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
foreach(package fuse3 hiredis libarchive libsodium libuv libxxhash libzstd
        prometheus-cpp-core)
  pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET ${package})
endforeach()

# In dependency order; tools/check_layers.py keeps includes pointing this way.
foreach(folder schemas base model tracing store snapshots templates volumes warmpool guest gateway worker
        dispatcher api cli bench)
  add_subdirectory(${folder})
endforeach()

include(cmake/install.cmake)

# The product builds without the tests' packages, and a machine may have only some of them.
find_package(GTest CONFIG QUIET)
find_library(RAPIDCHECK rapidcheck)
if(TARGET GTest::gmock_main AND RAPIDCHECK)
  enable_testing()
  add_subdirectory(tests)
endif()
