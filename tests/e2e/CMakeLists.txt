bulkhead_tests(e2e bulkhead_cli)
add_dependencies(e2e_tests bulkhead)

# Some tests run many VMs at once. Beside them, a job with a short timeout would not get to start.
set(crowds "Crash.*:Queue.ABacklog*:Programs.NoTwoJobs*")
gtest_discover_tests(e2e_tests DISCOVERY_MODE PRE_TEST TEST_FILTER -${crowds}
                     PROPERTIES ${busy_e2e})
gtest_discover_tests(e2e_tests DISCOVERY_MODE PRE_TEST TEST_FILTER ${crowds}
                     PROPERTIES ${busy_e2e} RUN_SERIAL ON)
