bulkhead_unit_tests(model)
