// All that the agent does in one way on Linux in a microVM, and in another under gVisor.
#pragma once

#include <memory>

#include "base/link/link.h"
#include "guest/egress/capture.h"
#include "guest/layers/root.h"
#include "guest/processes/control_group.h"

namespace bulkhead::guest {

// Since the boot, of all CPUs together, in any unit.
struct CpuTicks {
  uint64_t busy = 0;
  uint64_t all = 0;
};

class Platform {
 public:
  virtual ~Platform() = default;

  // Mounts the images and the machine's own disk, and moves into the root that they make.
  virtual Layers Boot() = 0;
  // What the kernel leaves to the agent, for as long as the machine runs.
  virtual Task<> Tend() = 0;
  // Carries `link` over the channel "control" or "egress", however often the host reconnects.
  virtual Task<> ServeChannel(std::string name, Link& link) = 0;

  // Every copy of a snapshot would otherwise have the same random numbers, and the same time.
  virtual void Reseed(std::string_view entropy) = 0;
  virtual void SetClock(int64_t unix_nanos) = 0;

  virtual std::unique_ptr<ConnectionCapture> CaptureConnections(const Fd& listener,
                                                                const Fd& name_server) = 0;
  virtual std::unique_ptr<ControlGroup> NewControlGroup() = 0;
  virtual CpuTicks ReadCpuTicks() = 0;
  // Whether a file's times change when it is written through a mapping.
  virtual bool dates_mapped_writes() const = 0;
  virtual std::string overlay_options() const = 0;
  // Whether it has volume drives, and forgets what it has read of one once that is unmounted.
  virtual bool can_rehearse_volumes() const = 0;
  // Has the image in each volume drive appear below kVolumeDrivesFolder, by the drive's number.
  virtual void RevealVolumes(const std::vector<std::string>& labels) = 0;

  // Lets the file system of the machine's own disk follow its device.
  virtual Task<> GrowDisk(const Layers& layers, uint64_t bytes) = 0;
};

std::unique_ptr<Platform> NewMicroVmPlatform();
std::unique_ptr<Platform> NewGvisorPlatform(int vcpus);

// The one that the agent runs on.
Platform& platform();

}  // namespace bulkhead::guest
