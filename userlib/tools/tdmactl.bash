# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Bash completion for tdmactl(8).

_tdmactl() {
	local current=${COMP_WORDS[COMP_CWORD]} option='' word choices='' pools=''
	local words=()

	# Bash makes three words of --color=never.
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case $option:$word in
		?*:=) ;;
		?*:*) option= ;;
		:-p | :--pool | :-i | :--interval | :--color) option=$word ;;
		:-* | :=) ;;
		*) words+=("$word") ;;
		esac
	done
	[[ $current != = ]] || current=

	for word in /sys/class/tdma/tdma*; do
		[[ ! -e $word ]] || pools+=" ${word##*/}"
	done

	case $option:${words[*]} in
	-p:* | --pool:*) choices=$pools ;;
	--color:*) choices='auto always never' ;;
	:) choices='pools clients map top events why create resize destroy apply quota cdi metrics check run help' ;;
	:pools | :clients | :map | :top | :events | :metrics | :check) choices=$pools ;;
	:resize | :destroy) choices=$pools ;;
	':create '*layout) choices='contiguous scattered' ;;
	:create*) choices='size= layout= max= node= below=' ;;
	:apply | :cdi)
		[[ $current == -* ]] || { mapfile -t COMPREPLY < <(compgen -f -- "$current"); return; }
		;;
	:run)
		[[ $current == -* ]] || { mapfile -t COMPREPLY < <(compgen -c -- "$current"); return; }
		;;
	':run '*)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$current")
		return
		;;
	:quota) choices='set clear default cgroup service' ;;
	':quota cgroup')
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -d -- "${current:-/sys/fs/cgroup/}")
		return
		;;
	':quota set' | ':quota clear')
		mapfile -t COMPREPLY < <(compgen -u -- "$current")
		return
		;;
	':quota default' | ':quota service' | ':quota set '* | ':quota cgroup '*) choices=max ;;
	esac
	[[ -n $option || $current != -* ]] ||
		choices='--pool --json --tsv --once --dry-run --watch --groups --interval --color --help --version'
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
	[[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
}

complete -F _tdmactl tdmactl
