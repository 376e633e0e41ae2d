# make setup    .venv, with .venv/bin/vislocal
# make demo     the live nodes on a rendered town; TEACH=dir REPEAT=dir for your own images
# make test     the tests; those of training run once `make dev` has installed torch
# make dev      torch (several GB on Linux), the linters and colcon
# make lint     ruff, mypy and the import contracts

PYTHON ?= python3
BIN := .venv/bin
INSTALL := PYTHONWARNINGS="ignore:Editable installation" $(BIN)/python -m pip install --quiet

ifdef ROS_DISTRO
ROS := $(ROS_DISTRO)
VENV_OPTIONS := --system-site-packages
# pip would bring NumPy 2, under which the SciPy and matplotlib from apt do not import.
INSTALL += "numpy<2"
else
ROS := none
ifeq ($(shell uname -sm),Linux x86_64)
RCLPY := .venv/.rclpy
endif
endif

SETUP := .venv/.ros-$(ROS)
OTHER_ROS := $(patsubst .venv/.ros-%,%,$(filter-out $(SETUP),$(wildcard .venv/.ros-*)))
NO_RCLPY := No ROS 2 is sourced, and the rclpy wheels exist for x86_64 Linux only

.PHONY: setup demo test dev lint

setup: $(SETUP)

ifeq ($(ROS_DISTRO)$(RCLPY),)
demo:
	$(error $(NO_RCLPY). Install ROS 2 and source its setup.bash)
else
demo: $(SETUP) $(RCLPY)
	$(BIN)/vislocal demo -o demo $(if $(TEACH),--teach "$$TEACH") $(if $(REPEAT),--repeat "$$REPEAT")
endif

test: .venv/.test $(RCLPY)
	$(if $(ROS_DISTRO)$(RCLPY),,$(warning $(NO_RCLPY): the tests of the nodes are skipped))
	$(BIN)/pytest

dev: .venv/.dev

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(SETUP): setup.py
	$(if $(OTHER_ROS),$(error .venv was made for another ROS ($(OTHER_ROS), now $(ROS)). \
		Use a shell like the one that made it, or remove .venv))
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(INSTALL) --editable .
	@touch $@

.venv/.rclpy: $(SETUP)
	$(INSTALL) "ros-rclpy[fastrtps]==9.1.2" ros-common-interfaces==5.5.1
	@touch $@

.venv/.test: $(SETUP)
	$(INSTALL) --editable ".[test]"
	@touch $@

.venv/.dev: $(SETUP)
	$(INSTALL) --editable ".[dev,train]" torch==2.13.0
	@touch $@
