# The body of `./run test`. Every check runs, even after one fails. Arguments go to pytest.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export ROS_PYTHON_CHECK_FIELDS=1
failed=()

check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}

# pytest's status 5 means that the arguments select no smoke test.
smoke() {
  CTP_ROS_DISTRO=humble ./run pytest "$@" -m smoke || (($? == 5 && $# > 0))
}

trap 'exit 130' INT
check "ruff check" ruff check
check "ruff format" ruff format --check
check mypy mypy
check import-linter lint-imports --no-logo
check "pytest on $ROS_DISTRO" pytest "$@"
if [[ -n ${CTP_ROS_TREE:-} && $ROS_DISTRO != humble ]]; then
  check "smoke tests on humble" smoke "$@"
fi

for name in "${failed[@]}"; do echo "FAILED: $name" >&2; done
((${#failed[@]} == 0))
