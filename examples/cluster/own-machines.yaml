# Machines that you reach over SSH, each with python3.11 and rsync. From the checkout's root:
#   ray up examples/cluster/own-machines.yaml

# ---- Edit these --------------------------------------------------------------------------------
cluster_name: taxotune
provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
auth:
  ssh_user: me
  # It is copied to the head, which starts the workers with it. Make a key for this alone.
  ssh_private_key: ~/.ssh/taxotune

# ---- Nothing below needs editing ---------------------------------------------------------------
auth_mode: token
# Only these, since `ray up` reads every file of a mount, a .venv too, to see what has changed.
file_mounts:
  ~/taxotune/taxotune: taxotune
  ~/taxotune/pyproject.toml: pyproject.toml
  ~/taxotune/README.md: README.md
  ~/taxotune/versions.txt: examples/cluster/versions.txt
rsync_exclude: ["**/__pycache__"]
cluster_synced_files: [~/taxotune-versions.txt]

setup_commands:
  - test -d ~/taxotune-venv || python3.11 -m venv ~/taxotune-venv
  - grep -q taxotune-venv ~/.bashrc || echo 'export PATH=$HOME/taxotune-venv/bin:$PATH RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
head_setup_commands:
  - pip install -c ~/taxotune/versions.txt "$HOME/taxotune[cluster]"
  - pip freeze --exclude taxotune > ~/taxotune-versions.txt
worker_setup_commands:
  - pip install -c ~/taxotune-versions.txt "$HOME/taxotune[cluster]"

# `ray up` overrides the usage setting of .bashrc. Workers would otherwise run at a niceness of 15.
head_start_ray_commands:
  - ray stop
  # Under the second autoscaler, the workers of this provider never start.
  - RAY_enable_autoscaler_v2=0 RAY_worker_niceness=0 ray start --head --disable-usage-stats --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_worker_niceness=0 ray start --address=$RAY_HEAD_IP:6379
