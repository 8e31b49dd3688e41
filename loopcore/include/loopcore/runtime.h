#pragma once

// The whole runtime. docs/runtime.md is its manual.

#include "loopcore/dns.h"
#include "loopcore/fs.h"
#include "loopcore/loop.h"
#include "loopcore/net.h"
