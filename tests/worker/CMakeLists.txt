bulkhead_unit_tests(worker)
