# End to end through the gateway. These run in a network namespace, so they are a program apart.
bulkhead_tests(egress test_mocks bulkhead_cli)
add_dependencies(egress_tests bulkhead)
gtest_discover_tests(egress_tests DISCOVERY_MODE PRE_TEST PROPERTIES ${busy_e2e})
