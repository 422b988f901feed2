set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME Cluster.Checker COMMAND python3 -B ${here}/checker_test.py)
set_tests_properties(Cluster.Checker PROPERTIES LABELS cluster TIMEOUT 60)

# The faults take minutes, so they are left to `./dev test --cluster`.
add_test(NAME Cluster.Drain COMMAND python3 -B ${here}/cluster_test.py $<TARGET_FILE:bulkhead> drain)
set_tests_properties(Cluster.Drain PROPERTIES LABELS cluster TIMEOUT 600 SKIP_RETURN_CODE 77)
