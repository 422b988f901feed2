# The faults take minutes, so only `./dev test --cluster` runs them.
set(python python3 -B)
add_test(NAME ClusterChecker COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/checker_test.py)
set_tests_properties(ClusterChecker PROPERTIES LABELS cluster TIMEOUT 60)
