# What takes too long to install or run for every change: `./dev test --environments`.
bulkhead_tests(environments test_mocks bulkhead_cli)
target_sources(environments_tests PRIVATE ../egress/egress_test.cc ../e2b/e2b_test.cc)
add_dependencies(environments_tests bulkhead)
gtest_discover_tests(environments_tests DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS environments PROCESSORS 2 TIMEOUT 2400)
