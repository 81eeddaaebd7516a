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
		:-*) ;;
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
	:) choices='pools clients map top events why quota metrics check help' ;;
	:pools | :clients | :map | :top | :events | :metrics | :check) choices=$pools ;;
	:quota) choices='set clear default' ;;
	':quota set' | ':quota clear')
		mapfile -t COMPREPLY < <(compgen -u -- "$current")
		return
		;;
	':quota default' | ':quota set '*) choices=max ;;
	esac
	[[ -n $option || $current != -* ]] ||
		choices='--pool --json --tsv --once --interval --color --help --version'
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -F _tdmactl tdmactl
