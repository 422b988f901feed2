add_test(NAME Docs.Links COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/links_test.py)
add_test(NAME Docs.Reference COMMAND python3 -B ${PROJECT_SOURCE_DIR}/tools/generate_reference.py
                                     $<TARGET_FILE:bulkhead> --check)
set_tests_properties(Docs.Links Docs.Reference PROPERTIES LABELS docs TIMEOUT 120)
