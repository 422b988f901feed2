// Gives a job with `stream_stdin` our standard input, as that comes.
#pragma once

#include "cli/api_client.h"

namespace bulkhead {

// Until it is cancelled, since a job that is tried again needs all of it again. While the input is
// silent, it sends nothing.
Task<> FeedJob(ApiClient& api, std::string id);

// Leaves that to a process of its own, which ends with the job.
void FeedJobInBackground(const std::string& id);

}  // namespace bulkhead
