bulkhead_unit_tests(base)
