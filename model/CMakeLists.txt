bulkhead_library(model LINK bulkhead_base bulkhead_schemas)
# This compiles a header-only library, with settings of its own.
set_source_files_properties(config.cc PROPERTIES
                            SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
# The agent takes this one alone.
set_source_files_properties(entry_reader.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
bulkhead_embed(bulkhead_model BuiltInLanguagesText ${CMAKE_CURRENT_SOURCE_DIR}/languages.toml)
