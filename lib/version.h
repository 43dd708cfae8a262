#pragma once

#define STALLSCOPE_VERSION "0.1.0"
