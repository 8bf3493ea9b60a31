// A CPU build of torch knows nothing about CUDA devices, and autograd aborts on meeting a tensor that names one.
// Loading this library supplies the two things that autograd asks for. Neither does any work.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/FakeGuardImpl.h>

namespace at {

// Streams, events and the current device.
using SimulatedGuard = c10::impl::FakeGuardImpl<kCUDA>;
C10_REGISTER_GUARD_IMPL(CUDA, SimulatedGuard);

// Whether there is a CUDA runtime. torch looks the class up by this name.
class CUDAHooks : public CUDAHooksInterface {
 public:
  explicit CUDAHooks(CUDAHooksArgs /*unused*/) {}
  bool hasPrimaryContext(DeviceIndex /*unused*/) const override { return true; }
  bool isBuilt() const override { return true; }
  void init() const override {}
};
REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at
