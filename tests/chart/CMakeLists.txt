# The Helm chart. These need the distribution's Python, which has PyYAML, and exit with 77 if they
# lack a program of tools/test_programs.sh.
foreach(name Templates Monitoring Apiserver Roles Servers)
  string(TOLOWER ${name} file)
  add_test(NAME Chart.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${file}_test.py)
  set_tests_properties(Chart.${name} PROPERTIES LABELS chart SKIP_RETURN_CODE 77 TIMEOUT 300
                       ENVIRONMENT BULKHEAD_TEST_BINARY=$<TARGET_FILE:bulkhead>)
endforeach()
