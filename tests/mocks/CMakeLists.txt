# The far side of the gateway, for its own tests and for those that run VMs.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(test_mocks STATIC ${sources})
target_link_libraries(test_mocks PUBLIC test_support INTERFACE $<LINK_ONLY:bulkhead_gateway>)
target_precompile_headers(test_mocks REUSE_FROM test_support)
