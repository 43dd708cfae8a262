#pragma once

#define STALLSCOPE_VERSION "0.2.0"
