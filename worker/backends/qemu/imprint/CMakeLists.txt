# Both run inside a VMM's jail, with nothing but the C library.
add_compile_options(-fno-exceptions -fno-sanitize=all)
add_link_options(-fno-sanitize=all -s)

file(GLOB recorder CONFIGURE_DEPENDS recorder/*.cc)
add_library(bulkhead-recorder MODULE ${recorder})
set_target_properties(bulkhead-recorder PROPERTIES CXX_VISIBILITY_PRESET hidden PREFIX "")
target_link_options(bulkhead-recorder PRIVATE -static-libstdc++ LINKER:--as-needed,--exclude-libs,ALL)

add_executable(bulkhead-reviver reviver.cc)
target_link_options(bulkhead-reviver PRIVATE -static)
