bulkhead_unit_tests(cli)
