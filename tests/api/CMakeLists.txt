bulkhead_unit_tests(api)
