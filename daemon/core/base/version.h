#pragma once

#define GRAMSIFT_VERSION "0.1.0"
