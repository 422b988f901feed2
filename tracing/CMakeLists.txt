bulkhead_library(tracing LINK bulkhead_model)
