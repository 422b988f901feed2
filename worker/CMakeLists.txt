set(qemu backends/qemu)
add_subdirectory(${qemu})
bulkhead_library(worker LINK bulkhead_tracing bulkhead_volumes bulkhead_warmpool PkgConfig::fuse3
                 EXCEPT ${qemu}/imprint/ ${qemu}/preload/)

set(qemu ${CMAKE_CURRENT_BINARY_DIR}/${qemu})
bulkhead_embed(bulkhead_worker PreloadBinary ${qemu}/bulkhead-preload.so)
bulkhead_embed(bulkhead_worker RecorderBinary ${qemu}/bulkhead-recorder.so)
bulkhead_embed(bulkhead_worker ReviverBinary ${qemu}/bulkhead-reviver)
add_dependencies(bulkhead_worker bulkhead-preload bulkhead-recorder bulkhead-reviver)

set(rehearsal ${CMAKE_CURRENT_SOURCE_DIR}/backends/templates/rehearsal)
bulkhead_embed(bulkhead_worker CommandRehearsal ${rehearsal}/commands.sh)
bulkhead_embed(bulkhead_worker PythonRehearsal ${rehearsal}/python.py)

# The simulation has its own in place of this.
set_source_files_properties(volumes/drives.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
