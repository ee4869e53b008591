#pragma once

#include <string>
#include <string_view>

#include "kernels/device.h"

namespace tailgrad {

struct ChosenDevice {
  Device device;
  std::string description;  // for the user: the card's name, or why a card was passed over
};

// `request` is auto, cpu or cuda. A GPU is taken only if a short run of its kernels agrees with the CPU's.
// Where there is no such GPU, auto gives the CPU and cuda is an error.
ChosenDevice choose_device(std::string_view request);

}  // namespace tailgrad
