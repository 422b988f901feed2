bulkhead_unit_tests(guest)
