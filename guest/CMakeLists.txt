bulkhead_library(guest LINK bulkhead_model EXCEPT main.cc)
bulkhead_embed(bulkhead_guest PythonHook ${CMAKE_CURRENT_SOURCE_DIR}/languages/usercustomize.py)
bulkhead_embed(bulkhead_guest NodeHook ${CMAKE_CURRENT_SOURCE_DIR}/languages/park.js)
set(interpreter ${CMAKE_CURRENT_SOURCE_DIR}/interpreter)
bulkhead_embed(bulkhead_guest BashKernelScript ${interpreter}/bash_kernel.sh)
bulkhead_embed(bulkhead_guest ChartDataScript ${interpreter}/chart_data.py)
bulkhead_embed(bulkhead_guest JavaKernelSource ${interpreter}/JavaKernel.java)
bulkhead_embed(bulkhead_guest JavaScriptKernelScript ${interpreter}/javascript_kernel.js)
bulkhead_embed(bulkhead_guest PythonKernelScript ${interpreter}/python_kernel.py)
bulkhead_embed(bulkhead_guest RKernelScript ${interpreter}/r_kernel.R)
bulkhead_embed(bulkhead_guest SavedImagesScript ${interpreter}/saved_images.py)
bulkhead_embed(bulkhead_guest RichFormatsScript ${interpreter}/rich_formats.py)

# One static binary, so that it runs in any root image. Our archives are named as files, to leave
# out the shared libraries that their targets ask for and the agent does not use.
add_executable(bulkhead-agent main.cc)
set(archives bulkhead_guest bulkhead_model bulkhead_base bulkhead_schemas)
add_dependencies(bulkhead-agent ${archives})
list(TRANSFORM archives REPLACE "(.+)" "$<TARGET_FILE:\\1>")
# Debian 12 has the first name, and later releases the second.
find_library(STATIC_LIBUV NAMES libuv_a.a libuv.a REQUIRED)
target_link_libraries(bulkhead-agent PRIVATE ${archives} -static -s -lprotobuf ${STATIC_LIBUV}
                      -lsodium)
set_target_properties(bulkhead-agent PROPERTIES EXCLUDE_FROM_ALL ${BULKHEAD_SANITIZE})
