select abs(-9223372036854775807 - 1) from input where mode = 'crash';
create view repeated as
  with recursive r(mode) as (
    select mode from input union all select mode from r where mode in ('loop', 'hog'))
  select mode from r;
create table kept as select zeroblob(8 << 20) from repeated where mode = 'hog';
select mode from input;
