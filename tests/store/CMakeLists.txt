bulkhead_unit_tests(store)
