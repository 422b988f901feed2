# The web console, in Chromium, against real stacks in a network namespace.
bulkhead_tests(console test_mocks bulkhead_cli)
target_sources(console_tests PRIVATE ../egress/egress_test.cc ../e2b/e2b_test.cc)
add_dependencies(console_tests bulkhead)
gtest_discover_tests(console_tests DISCOVERY_MODE PRE_TEST PROPERTIES ${busy_e2e})
