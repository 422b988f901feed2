# End to end with published clients, in a network namespace. All share a stack, as one test.
bulkhead_tests(agents bulkhead_cli)
add_dependencies(agents_tests bulkhead)
add_test(NAME Agents COMMAND agents_tests)
set_tests_properties(Agents PROPERTIES ${busy_e2e})
