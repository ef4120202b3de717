#pragma once

#include "rldecon/card_stack.hpp"
#include "rldecon/device.hpp"
#include "rldecon/error.hpp"
#include "rldecon/names.hpp"
#include "rldecon/options.hpp"
#include "rldecon/plan.hpp"
#include "rldecon/spectrum.hpp"
#include "rldecon/stack.hpp"
#include "rldecon/version.hpp"
