# The real roles, in a world that seams/ puts in place of the real one. See world/world.h.

# Unlike tests, it is optimized: every message passes through it.
file(GLOB world CONFIGURE_DEPENDS seams/*.cc world/*.cc)
add_library(simulation_world OBJECT ${world})
target_precompile_headers(simulation_world REUSE_FROM bulkhead_schemas)
add_dependencies(simulation_world bulkhead_schemas)

bulkhead_tests(simulation simulation_world bulkhead_api bulkhead_dispatcher bulkhead_worker)
file(GLOB parts CONFIGURE_DEPENDS fleet/*.cc random/*.cc)
target_sources(simulation_tests PRIVATE ${parts})

# Now() is inline, and file times have a clock too, so the standard's own clocks are replaced.
set(steady_now _ZNSt6chrono3_V212steady_clock3nowEv)
set(system_now _ZNSt6chrono3_V212system_clock3nowEv)
target_link_options(simulation_tests PRIVATE LINKER:--wrap=${steady_now},--wrap=${system_now})
set_source_files_properties(seams/time.cc PROPERTIES COMPILE_DEFINITIONS
                            "STEADY_NOW=\"${steady_now}\";SYSTEM_NOW=\"${system_now}\"")

add_dependencies(unit_tests simulation_tests)
gtest_discover_tests(simulation_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 600)
