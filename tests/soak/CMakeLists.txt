# The soak itself is left to `./dev test --soak`.
add_test(NAME Soak.Growth COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/growth_test.py)
set_tests_properties(Soak.Growth PROPERTIES LABELS soak TIMEOUT 60)
