# Installing takes minutes, so that is left to `./dev test --install` and `--on`.
add_test(NAME Install.AppArmor COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/apparmor_test.py)
set_tests_properties(Install.AppArmor PROPERTIES LABELS install TIMEOUT 60)
