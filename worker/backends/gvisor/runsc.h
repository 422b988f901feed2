// gVisor's program, and what this host needs to start machines with it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schemas/config.pb.h"
#include "templates/image.h"
#include "worker/backends/jail/jail.h"

namespace bulkhead {

constexpr const char* kGvisor = "gvisor";

struct RunscProgram {
  // `gvisor.binary` alone if that is set, and otherwise the one that Bulkhead brings and then the
  // one
  // on the PATH. Throws if there is none.
  static std::vector<RunscProgram> Candidates(const Config::Gvisor& config);

  Path path;
  bool bundled = false;
};

struct Runsc {
  // Throws, saying why, unless a guest boots on it, is saved, and is restored. A success is cached.
  // `base` is the image of that guest.
  static Task<std::shared_ptr<const Runsc>> Try(Path program, std::shared_ptr<Jailer> jailer,
                                                const Image& base, Path cache);

  // All that a snapshot depends on.
  std::string fingerprint() const;

  std::shared_ptr<Jailer> jailer;
  Path program;
  SharedFd program_file;  // As it was when its digest was taken.
  std::string digest;     // A build prints no version unless its builder gave it one.
  // The root that a guest starts in, with nothing but the agent.
  Path agent_image;
  std::string agent_image_id;
};

}  // namespace bulkhead
