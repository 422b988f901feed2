# These run inside a VMM's jail, with nothing but the C library.
add_compile_options(-fno-exceptions -fno-sanitize=all)
add_link_options(-fno-sanitize=all -s)

file(GLOB recorder CONFIGURE_DEPENDS imprint/recorder/*.cc)
add_library(bulkhead-preload MODULE preload/preload.cc)
add_library(bulkhead-recorder MODULE preload/preload.cc ${recorder})
foreach(library bulkhead-preload bulkhead-recorder)
  set_target_properties(${library} PROPERTIES CXX_VISIBILITY_PRESET hidden PREFIX "")
  target_link_options(${library} PRIVATE -static-libstdc++ LINKER:--as-needed,--exclude-libs,ALL)
endforeach()

add_executable(bulkhead-reviver imprint/reviver.cc)
target_link_options(bulkhead-reviver PRIVATE -static)
