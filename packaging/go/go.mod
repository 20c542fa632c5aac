module geminga.invalid/gemingatest

go 1.21
