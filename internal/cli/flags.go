package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidings/tidings/internal/platform/units"
)

// singleValue is a flag that takes one value. It notes a second, different value, with which pflag would replace the first.
// Set does not return the error itself, because pflag would quote the value, which may be a key.
type singleValue struct {
	pflag.Value
	isSet, hasConflict bool
}

func (v *singleValue) Set(text string) error {
	previous := v.String()
	err := v.Value.Set(text)
	v.hasConflict = v.hasConflict || v.isSet && v.String() != previous
	v.isSet = true
	return err
}

// trackRepeatedFlags prepares the flags of cmd and its subcommands for rejectRepeatedFlags. Lists and booleans may be repeated.
func trackRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, isList := flag.Value.(pflag.SliceValue); !isList && flag.Value.Type() != "bool" {
			flag.Value = &singleValue{Value: flag.Value}
		}
	})
	for _, subcommand := range cmd.Commands() {
		trackRepeatedFlags(subcommand)
	}
}

func rejectRepeatedFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*singleValue); ok && value.hasConflict {
			err = fmt.Errorf("--%s takes one value, but was given several", flag.Name)
		}
	})
	return err
}

// setFlagsFromEnv sets the connection and configuration flags that were not passed from their TIDINGS_ environment variables.
func setFlagsFromEnv(cmd *cobra.Command) error {
	for _, name := range []string{"url", "key", "json", "config", "catalog", "roles"} {
		variable := "TIDINGS_" + strings.ToUpper(name)
		if flag, value := cmd.Flags().Lookup(name), os.Getenv(variable); flag != nil && !flag.Changed && value != "" {
			if err := flag.Value.Set(value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

// requireOneArgument is [cobra.ExactArgs] with an error that says what the argument is.
func requireOneArgument(description string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("expected one argument, %s; see %s --help", description, cmd.CommandPath())
		}
		return nil
	}
}

// parseRelativeTime parses the value of a flag as a timestamp, or as a duration that resolve converts to one. It returns the zero time for "".
func parseRelativeTime(flagName, value string, resolve func(time.Duration) time.Time) (time.Time, error) {
	if value == "" {
		return time.Time{}, nil
	}
	if duration, err := units.ParseDuration(value); err == nil {
		return resolve(duration).Round(time.Millisecond), nil
	}
	at, ok := units.ParseTime(value, time.Local)
	if !ok {
		return at, fmt.Errorf("--%s: %q is neither a time such as 2027-03-01T09:30:00+08:00 nor a duration such as 7d", flagName, value)
	}
	return at, nil
}

// rejectEmptyFlags prevents an unset shell variable from widening a filter or a silence, or from selecting the local server.
func rejectEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if (value == "" || value == "[]") && flag.Name != "data" && flag.Name != "comment" {
			err = fmt.Errorf("--%s is empty: set a value or omit the flag", flag.Name)
		}
	})
	return err
}
