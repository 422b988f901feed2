# `./dev test --outages` runs the last two at full size.
foreach(name FullDisks.OfJetStream FullDisks.UnderAQueue FullDisks.OfBlobsAndVms HungNats
        ManyTenants PowerCuts)
  add_test(NAME Outage.${name}
           COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/outage_test.py $<TARGET_FILE:bulkhead> ${name})
  set_tests_properties(Outage.${name} PROPERTIES LABELS e2e SKIP_RETURN_CODE 77)
endforeach()
