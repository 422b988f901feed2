set(imprint backends/qemu/imprint)
add_subdirectory(${imprint})
bulkhead_library(worker LINK bulkhead_templates bulkhead_warmpool EXCEPT ${imprint}/)

set(imprint ${CMAKE_CURRENT_BINARY_DIR}/${imprint})
bulkhead_embed(bulkhead_worker RecorderBinary ${imprint}/bulkhead-recorder.so)
bulkhead_embed(bulkhead_worker ReviverBinary ${imprint}/bulkhead-reviver)
add_dependencies(bulkhead_worker bulkhead-recorder bulkhead-reviver)

set(rehearsal ${CMAKE_CURRENT_SOURCE_DIR}/backends/templates/rehearsal)
bulkhead_embed(bulkhead_worker CommandRehearsal ${rehearsal}/commands.sh)
bulkhead_embed(bulkhead_worker PythonRehearsal ${rehearsal}/python.py)
