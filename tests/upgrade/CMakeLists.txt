# The releases themselves take minutes to build and run, so they are left to `./dev test --upgrade`.
file(GLOB samples CONFIGURE_DEPENDS samples/*)
foreach(sample ${samples})
  get_filename_component(release ${sample} NAME)
  add_test(NAME Upgrade.FromASampleOf_${release}
           COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/upgrade_test.py $<TARGET_FILE:bulkhead>
                   --sample ${sample})
  set_tests_properties(Upgrade.FromASampleOf_${release} PROPERTIES ${busy_e2e})
endforeach()
