bulkhead_tests(e2e bulkhead_cli)
add_dependencies(e2e_tests bulkhead)
gtest_discover_tests(e2e_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES LABELS e2e TIMEOUT 600)
